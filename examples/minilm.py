"""Runs a real encoder through torch.compile, and compares it with eager PyTorch.

python examples/minilm.py [ttmetal|ascendc]. It needs the package transformers, and downloads 90 MB once.
"""

import sys
import time

import torch
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["A compiler turns a PyTorch function into fused and tiled kernels.", "Equal layers share them."]

model = AutoModel.from_pretrained(NAME).eval()
tokens = AutoTokenizer.from_pretrained(NAME)(SENTENCES, padding=True, return_tensors="pt")
target = sys.argv[1] if sys.argv[1:] else "ttmetal"
# The fallback is for the lookups of embeddings.
compiled = torch.compile(model, backend="ttl", options={"target": target, "fallback": True})

with torch.no_grad():
    eager = model(**tokens).last_hidden_state
    for call in ("first", "second"):
        start = time.perf_counter()
        states = compiled(**tokens).last_hidden_state
        cosine = torch.cosine_similarity(states, eager, dim=-1).min()
        print(f"{call} call: {time.perf_counter() - start:.1f} s; least cosine with eager: {cosine:.6f}")
        assert cosine >= 0.999
