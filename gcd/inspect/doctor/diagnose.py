"""Run every check. Nothing here writes to the cluster."""

from gcd.core.model.text import some
from gcd.inspect.doctor.checks import CHECKS, Check
from gcd.inspect.doctor.examination import Examination, Options, for_each, read_minor_version
from gcd.inspect.doctor.findings import SEVERITIES, Finding, Report
from gcd.inspect.doctor.owners import Owners
from gcd.inspect.doctor.reader import Reader
from gcd.inspect.doctor.scan import Progress, scan_cluster
from gcd.inspect.doctor.services import Services
from gcd.inspect.doctor.volume_users import VolumeUsers
from gcd.kube.cluster import KubeCluster
from gcd.ports.cluster import ClusterError

__all__ = ["Options", "diagnose"]


async def diagnose(
    cluster: KubeCluster, options: Options | None = None, progress: Progress = lambda _: None
) -> Report:
    """The findings come in the order of the checks, and the gravest of each check first."""
    options = options or Options()
    reader = Reader(cluster, options.timeout)
    scan = await scan_cluster(reader, options.namespace, progress)
    progress("Confirming missing owners")
    owners = await Owners.find(reader, scan)
    services, users = Services(reader, scan), VolumeUsers(reader, scan)
    minor = await read_minor_version(reader)
    report = Report(objects=sum(map(len, scan.objects.values())), kinds=len(scan.objects))
    running = [check.name for check in CHECKS]

    async def run(check: Check) -> None:
        exam = Examination(
            check.name, reader, scan, owners, services, users, options, report, minor
        )
        if check.cluster_wide and options.namespace:
            exam.skip("it looks at the whole cluster; run without --namespace")
        else:
            try:
                await check.run(exam)
            except ClusterError as error:
                exam.skip(str(error))
        running.remove(check.name)
        if running:
            progress(f"Checking {some(running)}")

    await for_each(CHECKS, run)
    position = {check.name: index for index, check in enumerate(CHECKS)}

    def order(finding: Finding) -> tuple[int, int, str, str, str]:
        gravity = SEVERITIES.index(finding.severity)
        return position[finding.check], gravity, finding.kind, finding.namespace, finding.name

    report.findings.sort(key=order)
    report.skipped.sort(key=lambda skipped: position[skipped.check])
    return report
