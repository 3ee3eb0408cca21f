"""Records what a release writes and offers: `python -m tests.released.record CHECKOUT`."""

import argparse
import json
import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from ruamel.yaml import YAML

from gcd.sandbox.aws import DUMMY_ACCOUNT, Moto, moto_server
from gcd.sandbox.control_plane import ControlPlane
from gcd.sandbox.kueue import Kueue
from tests.conftest import AMBIENT
from tests.released import backup, scenario
from tests.released.surface import documented_reasons, surface
from tests.released.upgrade import upgraded
from tests.support import ec2, loopback
from tests.support.daemon import Gcd
from tests.support.scene import install_kinds


def gcd_of(checkout, folder):
    # -P leaves the current folder, and so today's gcd, off the path.
    gcd = Gcd(folder, None, "gcd", command=(sys.executable, "-B", "-P", "-m", "gcd"))
    gcd.env["PYTHONPATH"] = os.pathsep.join([str(checkout), loopback.SITE])
    return closing(gcd)


def write(release, name, document):
    (release / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")


def record_formats(release, gcd, moto):
    with ControlPlane() as plane, ec2.Ec2Shim(moto.url) as shim, Kueue(plane.api) as kueue:
        plane.start_controller_manager()
        install_kinds(plane.api)
        gcd.kubeconfig = plane.kubeconfig
        gcd.env |= Moto(shim.url).env
        aws = ec2.Scene(plane.api, moto, lambda prefix: f"{prefix}-{secrets.token_hex(4)}")
        scenario.play(gcd, plane.api, kueue, aws, shim)
        write(release, "objects", backup.save_objects(plane.api))
        write(release, "cloud", backup.save_cloud(aws.ec2))
    YAML().dump(json.loads(json.dumps(scenario.CONFIG)), release / "config.yaml")
    shutil.copy(gcd.folder / "key", release)
    with closing(sqlite3.connect(gcd.journal)) as journal:
        journal.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(gcd.journal, release)
    names = [item["name"] for item in gcd.json("presets")["items"]]
    write(release, "presets", {name: gcd.run("presets", name).stdout for name in names})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=lambda text: Path(text).resolve())
    parser.add_argument("--name", help="of the new folder; by default the checkout's commit")
    options = parser.parse_args()
    checkout = options.checkout
    if not (checkout / "gcd" / "__main__.py").is_file():
        parser.error(f"{checkout} is not a checkout of gcd")
    commit = ["git", "-C", checkout, "rev-parse", "--short=7", "HEAD"]
    name = options.name or subprocess.check_output(commit, text=True).strip()
    if (target := Path(__file__).with_name(name)).exists():
        parser.error(f"{target} exists; remove it to record that release again")

    for key in list(os.environ):
        if key.startswith(AMBIENT) and key != "GCD_CACHE_DIR":
            del os.environ[key]
    os.environ.update(DUMMY_ACCOUNT)
    with tempfile.TemporaryDirectory() as scratch, moto_server() as moto:
        release = Path(scratch, "release")
        release.mkdir()
        with gcd_of(checkout, Path(scratch, "writing")) as gcd:
            try:
                record_formats(release, gcd, moto)
            except Exception as error:
                error.add_note(gcd.transcript())
                raise
        with (
            gcd_of(checkout, Path(scratch, "reading")) as gcd,
            upgraded(release, gcd, moto) as upgrade,
        ):
            offered = surface(upgrade, checkout) | {"reasons": documented_reasons(checkout)}
        write(release, "surface", offered)
        shutil.copytree(release, target)
    print(f"Recorded {target}")


if __name__ == "__main__":
    main()
