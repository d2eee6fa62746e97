import pickle

from ermlab.core.errors import missing_extra


def test_a_missing_extra_keeps_its_message_on_the_way_back_from_a_worker():
    error = pickle.loads(pickle.dumps(missing_extra("Export", "onnx")))
    assert str(error) == 'Export needs the extra onnx: pip install "ermlab[onnx]"'
