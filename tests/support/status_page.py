"""Starting a daemon that serves its status page."""


def policy(name, namespace, *kinds, **more):
    """Its owners are Secrets, named by a label that no other test has."""
    owner = {"kind": "Secret", "name": {"label": f"{namespace}/{name}"}, "namespace": namespace}
    dependents = [{"kind": kind, "selector": f"{namespace}/{name}"} for kind in kinds]
    return {"name": name, "dependents": dependents, "owner": owner, "grace": "0s", **more}


def start(gcd, settings, **options):
    address = f"127.0.0.1:{gcd.free_port()}"
    return gcd.start({**settings, "http": {"ui": address}}, **options), f"http://{address}/"
