"""Strict loopback mocks of the providers' APIs. They are written from the sources below and import nothing of Thrice.

Comments cite these versions: openai 3.79.0, anthropic 2.25.0, openrouter 1.3.277, zai-sdk 0.2.3, dashscope 2.2.0,
Inspect AI 0.3.299 (paths under `model/`), LiteLLM 1.116.0, ollama fb3076099, llama.cpp b21e4de745 and vLLM a014e35f38.
An "unverified example" was not confirmed in a named source, and neither was a rule that cites none. No mock was
compared with a live service.
"""
