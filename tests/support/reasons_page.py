"""docs/reasons.md, made from the table of reasons. Run this module to write it."""

from pathlib import Path

from gcd.core.model.reasons import Reason

PAGE = Path(__file__).parents[2] / "docs" / "reasons.md"
INTRODUCTION = """\
# Reasons

To learn why an object stays, and what to do about it:

```sh
gcd explain ConfigMap/cache -n shared -c gcd.yaml
```

Each verdict has an outcome and one of the reasons below. They are the same in `plan`, `explain`,
the logs, the metrics and the status page. A few can come with another outcome than the one that
they are listed under: `owner-replaced` is `keep` under `onReplaced: keep`, for example.

This page is made from `gcd/core/model/reasons.py`, by `python -m tests.support.reasons_page`.
"""
HEADINGS = {
    "collect": "it is due",
    "wait": "time or another object will settle it",
    "hold": "a person should look",
    "keep": "it is wanted",
}


def page():
    lines = [INTRODUCTION]
    for outcome, heading in HEADINGS.items():
        lines += [
            f"## `{outcome}`: {heading}",
            "",
            "| Reason | Meaning | What to do |",
            "|---|---|---|",
        ]
        for reason in (each for each in Reason if each.outcome == outcome):
            command = f" Use `gcd {reason.command}`." if reason.command else ""
            lines.append(f"| `{reason}` | {reason.meaning} | {reason.remedy}{command} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
