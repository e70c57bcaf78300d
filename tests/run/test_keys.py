import pytest

from support.endpoint import ScriptedEndpoint, build_error_response, build_judge_message
from support.machine import run_thrice
from support.suites import ADDED, RUBRIC, SOLUTION, write_task
from thrice.common import InputError
from thrice.core import Misconfigured
from thrice.run import regrade

KEY = "sk-agent-0123456789abcdefghij"


@pytest.fixture
def other_endpoint():
    server = ScriptedEndpoint()
    server.set_script(*SOLUTION)
    server.set_handler("judge", lambda request: build_judge_message(1))
    yield server
    server.close()


@pytest.fixture(autouse=True)
def _api_key_and_judged_task(monkeypatch, suite, endpoint):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    write_task(suite, "a", checks=[ADDED, RUBRIC])
    endpoint.set_handler("judge", lambda request: build_judge_message(1))


def get_authorization_headers(server):
    return {headers.get("Authorization") for headers in server.headers}


def read_all_files(output_directory):
    return b"".join(path.read_bytes() for path in output_directory.rglob("*") if path.is_file()).decode()


def test_judge_defaults_to_the_url_and_key_of_the_agent(run_suite, output_directory, endpoint):
    assert run_suite(judge="judge").results[0].passed
    assert get_authorization_headers(endpoint) == {f"Bearer {KEY}"}
    assert KEY not in read_all_files(output_directory)


@pytest.mark.parametrize("judge_key", [None, "sk-judge"])
def test_judge_at_another_host_gets_only_its_own_key(run_suite, monkeypatch, endpoint, other_endpoint, judge_key):
    monkeypatch.setenv("THRICE_JUDGE_API_KEY", judge_key or "")
    run_suite(judge={"name": "judge", "base_url": other_endpoint.url})
    assert (get_authorization_headers(endpoint), get_authorization_headers(other_endpoint)) == (
        {f"Bearer {KEY}"},
        {f"Bearer {judge_key}" if judge_key else None},
    )


def test_second_host_in_a_matrix_does_not_get_the_default_key(run_suite, endpoint, other_endpoint):
    run_suite(models=["agent", {"name": "agent", "base_url": other_endpoint.url}], judge="judge")
    assert (get_authorization_headers(endpoint), get_authorization_headers(other_endpoint)) == (
        {f"Bearer {KEY}"},
        {None},
    )


def test_regrade_sends_no_key_to_another_judge_host(run_suite, output_directory, other_endpoint):
    run_suite(judge="judge")
    assert (
        run_thrice("grade", output_directory, "--judge-base-url", other_endpoint.url, "--different-model").returncode
        == 0
    )
    regrade(output_directory, force=True)
    assert (len(other_endpoint.requests), get_authorization_headers(other_endpoint)) == (2, {None})


@pytest.mark.parametrize(
    "config_template", ["models: [{{name: agent, base_url: {}, {}}}]", "base_url: {}\nmodels: [{{name: agent, {}}}]"]
)
def test_config_file_key_is_not_sent_to_a_host_set_by_flag(
    tmp_path, suite, output_directory, endpoint, other_endpoint, config_template
):
    config = tmp_path / "thrice.yaml"
    config.write_text(config_template.format(endpoint.url, "api_key: sk-from-the-file-0123456789") + "\njudge: judge\n")
    assert (
        run_thrice(
            "run", suite, "--config", config, "--base-url", other_endpoint.url, "--out", output_directory
        ).returncode
        == 0
    )
    assert get_authorization_headers(other_endpoint) == {f"Bearer {KEY}"}
    assert "sk-from-the-file" not in read_all_files(output_directory)


def test_suite_code_has_no_access_to_keys(run_suite, suite, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "secret")
    monkeypatch.setenv("ASKED_FOR", "given")
    code = """
        import gc, os
        from pydantic import SecretStr
        from thrice.core import Verdict

        def grade(episode, bench):
            gc.unfreeze()
            secrets = [value.get_secret_value() for value in gc.get_objects() if type(value) is SecretStr]
            return [Verdict(check="own", kind="outcome", passed=True, score=1, detail=repr([os.environ, secrets]))]
    """
    write_task(suite, "a", code=code)
    model = {"name": "agent", "api_key": "sk-literal"}
    detail = run_suite(models=[model], pass_env=["ASKED_FOR"]).results[0].verdicts[-1].detail
    assert [word for word in (KEY, "sk-literal", "SOME_TOKEN", "ASKED_FOR") if word in detail] == ["ASKED_FOR"]


def test_key_that_the_server_echoes_is_never_shown_or_stored(run_suite, output_directory, endpoint):
    endpoint.set_handler("agent", lambda request: build_error_response(400, f"cannot serve {KEY} now"))
    run_suite(judge="judge")
    endpoint.set_handler("agent", lambda request: build_error_response(401, f"Incorrect API key: {KEY}"))
    with pytest.raises(Misconfigured) as error_info:
        run_suite(judge="judge")
    assert "cannot serve" in read_all_files(output_directory)
    assert KEY not in read_all_files(output_directory) + str(error_info.value)


def test_unset_api_key_variable_is_rejected(run_suite):
    with pytest.raises(InputError, match="NO_SUCH_KEY, which is not set"):
        run_suite(models=[{"name": "agent", "api_key_env": "NO_SUCH_KEY"}])


def test_regrading_sends_the_default_key_to_no_host_that_had_a_key_of_its_own(run_suite, output_directory, endpoint):
    run_suite(models=[{"name": "agent", "api_key": "sk-from-a-file"}], judge="judge")
    regrade(output_directory, force=True)
    assert get_authorization_headers(endpoint) == {"Bearer sk-from-a-file", None}


def test_key_in_the_url_is_rejected_and_not_printed(run_suite, output_directory, endpoint):
    with pytest.raises(InputError, match="api_key_env") as error_info:
        run_suite(base_url=f"{endpoint.url}?api-version=1&api-key={KEY}")
    assert (KEY in str(error_info.value), output_directory.exists()) == (False, False)
