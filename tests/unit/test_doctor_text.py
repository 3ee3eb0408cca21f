import random
import subprocess

import pytest

from gcd.inspect.doctor.checks.webhook_path import parse_sample
from gcd.inspect.shell import join


def test_any_word_survives_the_shell():
    rng = random.Random(1)
    alphabet = "a1 '\"\\$`!*;&|(){}#~\n\t\x1b\x7f\x9bé\u202e"
    words = ["".join(rng.choices(alphabet, k=rng.randrange(12))) for _ in range(500)]
    command = join("printf", r"%s\0", *words)
    assert command.isprintable()
    printed = subprocess.run(["bash", "-c", command], capture_output=True, check=True).stdout
    assert printed.decode().split("\0")[:-1] == words


def test_a_denial_with_code_404_is_not_a_wrong_path():
    sample = parse_sample(
        """\
apiserver_admission_webhook_request_total{code="404",name="open",rejected="false",type="admit"} 3
apiserver_admission_webhook_request_total{code="200",name="open",rejected="false",type="admit"} 9
apiserver_admission_webhook_request_total{code="404",name="denies",rejected="true",type="admit"} 5
apiserver_admission_webhook_rejection_count{error_type="no_error",name="denies",\
rejection_code="404",type="admit"} 5
process_start_time_seconds 1.7e+09
"""
    )
    assert (sample.not_found, sample.started) == ({(True, "open"): 3}, 1.7e9)


@pytest.mark.parametrize("flag", ["--timeout=0", "--stuck-after=soon", "--namespace="])
def test_a_bad_flag_is_named_before_any_connection(offline_gcd, flag):
    done = offline_gcd.run("doctor", flag)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert flag.partition("=")[0].lstrip("-") in done.stderr
