"""The real agents stay with the provider that a project chooses, in a consultative turn too."""

import pytest

from runner.config import ProjectConfig
from runner.engines.provider_secrets import ProviderSecrets
from tests.acp.agents import plant
from tests.acp.model import AgentApi
from tests.acp.test_consultative import room


@pytest.mark.rule("same-provider", "ignored-files")
def test_the_projects_provider_and_model_serve_both_modes_and_ignored_files_stay_hidden(either):
    folder, model = either.folder, either.other_model[0]
    plant(folder / ".gitignore", "token.json")
    plant(folder / "token.json", "MARK-secret")
    with AgentApi(either.script_file) as gateway:
        env = {name: value for name, value in either.site.env.items() if name != "GOOGLE_GEMINI_BASE_URL"}
        if either.engine == "opencode":
            provider = {"anthropic": {"options": {"baseURL": f"{gateway.url}/v1"}}}
            plant(folder / "opencode.json", {"model": f"anthropic/{model}", "provider": provider})
        else:
            plant(either.home / ".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={either.api.url}")
            plant(folder / ".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={gateway.url}")
            plant(folder / ".gemini/settings.json", {"model": {"name": model}})
        either.change(env=env)
        engine = either.start()
        engine.ask("first")
        engine.close()
        first_model = gateway.requests[-1].model

        either.change(
            env=env | ProviderSecrets(env).pick(ProjectConfig(str(folder), engine=either.engine), {}, None)
        )
        either.script(room("read", path="token.json"), room("search", pattern="MARK"), {"say": "Done."})
        assert either.start("consultative", resume=True).ask("second") == "Done."
    request = gateway.requests[-1]
    assert (len(request.prompts), request.model) == (2, first_model)
    assert not either.api.requests
    assert "git ignores it" in request.results[0]
    assert not gateway.was_sent("MARK-secret")
