"""PyTorch's meta device refuses to mix with CPU tensors, as a GPU does, but holds no values."""

import numpy as np
import pytest
import torch

from zonate.domains.sece import SeceSettings, backend
from zonate.domains.sece.autoencoder import train_autoencoder
from zonate.domains.sece.selection import training_set
from zonate.inputs import read_tissue


def test_training_stays_on_the_device_until_its_result_is_read(small):
    tissue, _ = read_tissue(small)
    settings = SeceSettings(likelihood="zinb", autoencoder_epochs=1)
    rest = settings, np.random.default_rng(0), torch.device("meta")
    data = training_set(tissue, np.arange(100), np.arange(60), 60, np.empty(0, int))
    with pytest.raises(RuntimeError, match=r"item\(\) cannot be called on meta"):
        train_autoencoder(data, *rest)


def test_a_gpu_is_the_default_when_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert backend.pick_device(None).type == "cuda"
    assert backend.pick_device("cuda:1").index == 1
    assert backend.product_dtype(backend.pick_device(None)) == torch.float32
