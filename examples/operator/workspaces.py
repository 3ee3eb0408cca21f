"""An operator that gives each Workspace a ConfigMap in another namespace.

An ownerReference can't cross namespaces, so `gcd.adopt` links the two. The operator needs no
finalizer and no code for clean-up: gcd deletes the ConfigMap once its Workspace is gone.
"""

import asyncio
import sys

from kubernetes_asyncio import client, config, watch

import gcd


async def reconcile(core: client.CoreV1Api, workspace: dict, shared: str) -> None:
    own = workspace["metadata"]
    settings = client.V1ConfigMap(
        metadata=client.V1ObjectMeta(name=f"{own['namespace']}.{own['name']}", namespace=shared),
        data={"workspace": own["name"]},
    )
    gcd.adopt(settings, workspace)
    try:
        await core.create_namespaced_config_map(shared, settings)
    except client.ApiException as error:
        if error.status != 409:  # it exists already
            raise
    else:
        print(f"created ConfigMap {shared}/{settings.metadata.name}", flush=True)


async def follow_workspaces(shared: str) -> None:
    async with client.ApiClient() as api, watch.Watch() as watcher:
        core, custom = client.CoreV1Api(api), client.CustomObjectsApi(api)
        workspaces = ("operator.example.com", "v1", "workspaces")
        async for event in watcher.stream(custom.list_cluster_custom_object, *workspaces):
            if event["type"] in ("ADDED", "MODIFIED"):
                await reconcile(core, event["raw_object"], shared)


async def main(shared: str) -> None:
    await config.load_kube_config()  # in a Pod: config.load_incluster_config()
    while True:
        try:
            await follow_workspaces(shared)
        except client.ApiException as error:
            if error.status not in (404, 429, 504):  # as for a CRD that was only just made
                raise
            print(f"trying again: {error.reason}", file=sys.stderr)
            await asyncio.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: workspaces.py NAMESPACE-FOR-THE-CONFIGMAPS")
    asyncio.run(main(sys.argv[1]))
