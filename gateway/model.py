"""Language models, behind one method. Only this module knows pydantic-ai, and it imports it on first use."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from gateway.core.errors import GatewayError

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_ai.models import Model as ProviderModel
    from pydantic_ai.settings import ModelSettings

_HOW_TO_CONFIGURE = (
    "Set DUCKBQ_MODEL to a pydantic-ai name such as 'openai:gpt-5'. For an OpenAI-compatible server, set DUCKBQ_MODEL "
    "to the model's name, DUCKBQ_MODEL_URL to the address and, if it needs a key, DUCKBQ_MODEL_API_KEY."
)


class ModelError(GatewayError):
    """No answer: the model is not configured, not installed, unreachable or too slow."""


class InvalidAnswerError(ModelError):
    """The answer is no JSON object. Asking again may help."""


class Model(Protocol):
    def generate_json(self, prompt: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        """Asks for an object that fits the JSON Schema. Whether it fits is for the caller to check."""
        ...


@dataclass(frozen=True)
class LanguageModel:
    """A model of any pydantic-ai provider (`"openai:gpt-5"`) or, with `url`, of an OpenAI-compatible server."""

    name: str
    url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    """For `url` only. Providers read their own variables, such as OPENAI_API_KEY, which `url` never receives."""
    timeout: float = 120.0
    """Seconds for one answer, the provider's retries included."""

    def generate_json(self, prompt: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        import asyncio

        # A notebook's thread already runs an event loop, so the request gets a thread of its own.
        pool = ThreadPoolExecutor(1)
        try:
            text = pool.submit(asyncio.run, self._ask(prompt, schema)).result()
        except ImportError as error:
            raise ModelError(f"Models need the 'model' extra: pip install 'duckbq[model]'. {error}") from error
        finally:
            pool.shutdown(wait=False)
        return _json_object(text)

    async def _ask(self, prompt: str, schema: Mapping[str, Any]) -> str:
        # Unlike an Agent, the direct API prints no banner and asks no server for updates.
        from pydantic_ai import ModelRequest
        from pydantic_ai.direct import model_request
        from pydantic_ai.exceptions import (
            AgentRunError,
            ModelHTTPError,
            ModelRequestTimeout,
            UnexpectedModelBehavior,
            UserError,
        )

        instructions = f"Answer with one JSON object and nothing else. It must fit this schema:\n{json.dumps(schema)}"
        messages = [ModelRequest.user_text_prompt(prompt, instructions=instructions)]
        plain: ModelSettings = {"request_timeout": self.timeout}
        # A small model keeps to a schema only if its server makes it.
        held = {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}
        try:
            async with self._provider_model() as model:
                try:
                    settings: ModelSettings = {**plain, "extra_body": held} if self.url else plain
                    response = await model_request(model, messages, model_settings=settings)
                except ModelHTTPError as error:
                    if not self.url or error.status_code not in (400, 422):
                        raise
                    response = await model_request(model, messages, model_settings=plain)  # not every server can
        except UnexpectedModelBehavior as error:
            raise InvalidAnswerError(f"The answer of model {self.name!r} is unreadable: {error}") from error
        except UserError as error:
            raise ModelError(f"Model {self.name!r} cannot be used: {error} {_HOW_TO_CONFIGURE}") from error
        except ModelHTTPError as error:
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            raise ModelError(f"Model {self.name!r} gave no answer (HTTP {error.status_code}): {said}") from error
        except ModelRequestTimeout as error:
            advice = "Set DUCKBQ_MODEL_TIMEOUT to wait longer."
            raise ModelError(f"Model {self.name!r} gave no answer in {self.timeout:g} seconds. {advice}") from error
        except AgentRunError as error:
            raise ModelError(f"Model {self.name!r} gave no answer: {error}") from error
        if response.finish_reason == "length":
            raise InvalidAnswerError("The answer was cut off at the server's limit on tokens or on context.")
        return response.text or ""

    def _provider_model(self) -> ProviderModel:
        if self.url is None:
            from pydantic_ai.models import infer_model

            return infer_model(self.name)
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        provider = OpenAICompatibleProvider("duckbq", base_url=self.url, api_key=self.api_key)
        return OpenAIChatModel(self.name, provider=provider)


def resolve_model(model: Model | str | None = None) -> Model:
    """The given model, the one with the given name, or the one that the DUCKBQ_MODEL variables describe."""
    if model is not None and not isinstance(model, str):
        return model
    name = model or os.environ.get("DUCKBQ_MODEL")
    if not name:
        raise ModelError(f"No model is configured. {_HOW_TO_CONFIGURE}")
    try:
        timeout = float(os.environ.get("DUCKBQ_MODEL_TIMEOUT") or LanguageModel.timeout)
    except ValueError as error:
        raise ModelError(f"DUCKBQ_MODEL_TIMEOUT must be a number of seconds: {error}") from error
    url, api_key = os.environ.get("DUCKBQ_MODEL_URL"), os.environ.get("DUCKBQ_MODEL_API_KEY")
    return LanguageModel(name, url or None, api_key or None, timeout)


def answer_schema(shape: type[BaseModel]) -> dict[str, Any]:
    """Its JSON Schema in few tokens: with no titles, defaults, lengths of text or optional nulls."""

    def short(part: Any) -> Any:
        if isinstance(part, list):
            return [short(each) for each in part if each != {"type": "null"}]
        if not isinstance(part, dict):
            return part
        kept = {key: short(value) for key, value in part.items() if key not in ("title", "default", "minLength")}
        return kept.pop("anyOf")[0] | kept if len(kept.get("anyOf", ())) == 1 else kept

    return dict(short(shape.model_json_schema()))


def _json_object(text: str) -> dict[str, Any]:
    # Models often wrap the object in a code fence or a sentence, and some servers leave their reasoning before it.
    text = text.rpartition("</think>")[2]
    start, end = text.find("{"), text.rfind("}")
    try:
        answer = json.loads(text[start : end + 1] if 0 <= start < end else text)
    except (ValueError, RecursionError) as error:
        raise InvalidAnswerError(f"The answer is not valid JSON: {error}") from error
    if not isinstance(answer, dict):
        raise InvalidAnswerError(f"The answer is not a JSON object but a {type(answer).__name__}.")
    return answer
