"""Which marks say that a tool would make an object again."""

import pytest

from gcd.core.model.refs import Ref
from gcd.core.reading.gitops import ARGO, FLUX, HELM, manager_of

JOB, MAP = Ref("Job.batch", "apps", "seed"), Ref("ConfigMap", "apps", "seed")
ROLE = Ref("ClusterRole.rbac.authorization.k8s.io", "", "shop:viewer")
RELEASE = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "apps"}


def tracked(ref, tracking_id):
    manager = manager_of(ref, {}, {"argocd.argoproj.io/tracking-id": tracking_id})
    return manager and manager.tool


@pytest.mark.parametrize(
    ("ref", "tracking_id"),
    [
        (JOB, "shop:batch/Job:apps/seed"),
        (JOB, "team_shop:batch/Job:apps/seed"),
        (MAP, "shop:/ConfigMap:apps/seed"),
        (ROLE, "shop:rbac.authorization.k8s.io/ClusterRole:apps/shop:viewer"),
        (ROLE, "shop:rbac.authorization.k8s.io/ClusterRole:/shop:viewer"),
    ],
)
def test_argo_cd_tracks_an_object_whose_id_describes_it(ref, tracking_id):
    assert tracked(ref, tracking_id) == ARGO


@pytest.mark.parametrize(
    "tracking_id",
    [
        *("shop:batch/CronJob:apps/seed", "shop:batch/Job:other/seed", "shop:batch/Job:apps/x"),
        *("shop:example.com/Job:apps/seed", "shop", "::", ""),
    ],
)
def test_an_id_that_describes_another_object_is_a_copy(tracking_id):
    assert tracked(JOB, tracking_id) is None


@pytest.mark.parametrize(
    ("labels", "annotations", "tool"),
    [
        ({"kustomize.toolkit.fluxcd.io/name": "apps"}, {}, FLUX),
        ({"helm.toolkit.fluxcd.io/name": "shop"}, RELEASE, FLUX),
        ({"argocd.argoproj.io/instance": "shop"}, {}, ARGO),
        ({"app.kubernetes.io/instance": "shop"}, RELEASE, HELM),
    ],
)
def test_these_marks_suffice(labels, annotations, tool):
    manager = manager_of(JOB, labels, annotations)
    assert (manager.tool, manager.application) == (tool, "")


@pytest.mark.parametrize("instance", ["shop", "team_shop"])
def test_the_instance_label_counts_only_with_an_application_of_its_name(instance):
    assert manager_of(JOB, {"app.kubernetes.io/instance": instance}, {}).application == "shop"


def test_a_helm_hook_is_in_no_release():
    labels = {"app.kubernetes.io/managed-by": "Helm"}
    assert manager_of(JOB, labels, {"helm.sh/hook": "post-install"}) is None
