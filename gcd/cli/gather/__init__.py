"""Reading what one command needs, before `render` draws it."""
