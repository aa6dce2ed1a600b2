import json

import onnx
import onnxruntime
import pytest

from roofdiff import RoofdiffError
from roofdiff.inference.model import CPU, CUDA, Model

without_gpu = pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="has a GPU")


@pytest.mark.parametrize("content", [b"", b"words", b"\x80\x04\x95pickle"])
def test_a_file_that_is_no_model_is_refused(tmp_path, content):
    (path := tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(RoofdiffError, match=r"a\.onnx: is not a model"):
        Model.load(path)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(RoofdiffError, match=r"no such model.*default"):
        Model.load("best")


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({}, "not a roofdiff model"),
        ({"roofdiff": "[]"}, "not a roofdiff model"),
        ({"roofdiff": json.dumps({"format_version": 1})}, "not a roofdiff model"),
        ({"roofdiff": json.dumps({"format_version": 99})}, "Upgrade roofdiff"),
    ],
)
def test_a_model_must_describe_itself(toy, tmp_path, metadata, cause):
    model = onnx.load(toy)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, tmp_path / "a.onnx")
    with pytest.raises(RoofdiffError, match=cause):
        Model.load(tmp_path / "a.onnx")


@without_gpu
def test_cuda_is_never_silently_the_cpu(toy):
    assert Model.load(toy, "auto").device == "cpu"
    with pytest.raises(RoofdiffError, match="onnxruntime-gpu"):
        Model.load(toy, "cuda")


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_cuda_provider_that_fails_to_start_is_noticed(toy, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    assert Model.load(toy, "auto").device == "cpu"
    with pytest.raises(RoofdiffError, match="found no GPU"):
        Model.load(toy, "cuda")


@without_gpu
def test_auto_says_why_a_gpu_that_was_expected_is_not_used(detect, pair, monkeypatch):
    assert "CPU" not in str(detect(*pair).record["notes"])
    monkeypatch.setattr("roofdiff.inference.model.distributions", lambda name: [name])
    assert "The CPU was used: the ONNX Runtime that" in detect(*pair).record["notes"][0]


def test_a_cuda_provider_that_fails_at_its_first_run_is_noticed(toy, monkeypatch):
    class Failing(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers, **_):
            super().__init__(graph, options, [CPU])
            self.get_providers = lambda: providers

        def run(self, *_):
            raise onnxruntime.capi.onnxruntime_pybind11_state.Fail("CUDNN failure")

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(onnxruntime, "InferenceSession", Failing)
    assert Model.load(toy, "auto").device == "cpu"
    with pytest.raises(RoofdiffError, match="CUDNN failure"):
        Model.load(toy, "cuda")
