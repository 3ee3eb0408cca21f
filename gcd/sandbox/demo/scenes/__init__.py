"""One module for each scene, in the order in which they play."""

from gcd.sandbox.demo.scenes import arc, flyte, intel, kaiwo, karpenter, preview

SCENES = {
    "karpenter": karpenter.SCENE,
    "intel": intel.SCENE,
    "kaiwo": kaiwo.SCENE,
    "flyte": flyte.SCENE,
    "arc": arc.SCENE,
    "preview": preview.SCENE,
}
