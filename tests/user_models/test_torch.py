"""PyTorch modules as they are deployed, and the state that they are left in."""

import warnings

import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error as rmse

import ermlab
from ermlab import InputError

torch = pytest.importorskip("torch")
nn, data = torch.nn, torch.utils.data
NUMBERS = ["income", "debt"]


@pytest.fixture(autouse=True)
def seeded_and_quiet():
    torch.manual_seed(0)
    with warnings.catch_warnings():  # TorchScript and eager quantization are deprecated.
        warnings.filterwarnings("ignore", message="(?s).*(deprecated|worker processes)")
        yield


@pytest.fixture
def rows(loans):
    return torch.tensor(loans[NUMBERS].to_numpy(np.float32)), torch.tensor(loans.amount.to_numpy())


def network():
    return nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1))


def exported(module, X, **options):
    return torch.export.export(module, (X[:7],), **options)


DEPLOYED = {
    "exported program": exported,
    "fixed batch": lambda module, X: exported(module, X).module(),
    "limited batch": lambda module, X: exported(
        module, X, dynamic_shapes=({0: torch.export.Dim("rows", min=5, max=99)},)
    ).module(),
    "free batch": lambda module, X: exported(
        module, X, dynamic_shapes=({0: torch.export.Dim("rows")},)
    ).module(),
    "exported part": lambda module, X: nn.Sequential(exported(module, X).module()),
    "frozen": lambda module, X: torch.jit.freeze(torch.jit.script(module)),
    "traced": torch.jit.trace,
}


@pytest.mark.parametrize("name", DEPLOYED)
def test_deployed_modules(split, audit, rows, name):
    (train, test), module = split, network().eval()
    X, y = (values[len(train) :] for values in rows)
    expected = pytest.approx(rmse(y, module(X).detach()), rel=1e-5)
    deployed = DEPLOYED[name](module, X)
    loader = data.DataLoader(data.TensorDataset(X, y), batch_size=32)
    assert ermlab.certify(deployed, X.numpy().astype(float), y, metric="rmse").empirical == expected
    assert ermlab.certify(deployed, loader, metric="rmse").empirical == expected
    if name in ("exported program", "frozen"):
        found = audit(deployed, train, test, "amount", features=NUMBERS)
        assert found.metrics["rmse"].empirical == expected


def test_a_quantized_module(split, audit, rows):
    train, test = split
    module = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(2, 1)))
    expected = rmse(test.amount, module(rows[0][len(train) :]))
    found = audit(module, train, test, "amount", features=NUMBERS)
    assert found.metrics["rmse"].empirical == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("deploy", [lambda module: module, torch.jit.script])
def test_an_embedding_gets_indices(split, audit, deploy):
    train, test = split
    module = nn.Sequential(nn.Embedding(31, 3), nn.Flatten(), nn.Linear(3, 1))
    X = test[["branch"]].to_numpy()
    expected = pytest.approx(rmse(test.amount, module(torch.tensor(X)).detach()), rel=1e-5)
    found = audit(deploy(module), train, test, "amount", features="branch")
    assert found.metrics["rmse"].empirical == expected
    assert ermlab.certify(deploy(module), X, test.amount, metric="rmse").empirical == expected


def test_a_loader_with_workers_keeps_no_file_open_for_each_batch(rows):
    resource = pytest.importorskip("resource")
    module, limits = nn.Linear(2, 1), resource.getrlimit(resource.RLIMIT_NOFILE)
    loader = data.DataLoader(data.TensorDataset(*rows), batch_size=1, num_workers=1, timeout=20)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        found = ermlab.certify(module, loader, metric="rmse")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert found.empirical == pytest.approx(rmse(rows[1], module(rows[0]).detach()), rel=1e-5)


class Merging(nn.Linear):
    """Like a LoRA layer, which merges its weights in eval mode."""

    is_merged = False

    def train(self, mode=True):
        self.is_merged = not mode
        return super().train(mode)


def test_modes_are_restored_through_train(rows):
    module = nn.Sequential(Merging(2, 2), Merging(2, 1).eval())
    ermlab.certify(module, *rows, metric="rmse")
    assert [(part.training, part.is_merged) for part in module] == [(True, False), (False, True)]


@pytest.mark.parametrize("name", ["exported program", "frozen", None])
def test_batch_norm_without_running_statistics_is_refused(rows, name):
    module = nn.Sequential(nn.BatchNorm1d(2, track_running_stats=False), nn.Linear(2, 1)).eval()
    with pytest.raises(InputError, match="running"):
        ermlab.certify(DEPLOYED[name](module, rows[0]) if name else module, *rows, metric="rmse")


def test_a_module_that_was_exported_in_training_mode_is_refused(rows):
    with pytest.raises(InputError, match=r"eval\(\)"):
        ermlab.certify(exported(network(), rows[0]), *rows, metric="rmse")


class Stream(data.IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return zip(*self.rows, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"sampler": [*range(420), 3]},
        {"sampler": data.SubsetRandomSampler([1, 2, 1])},
        {"batch_sampler": [[0, 1], [1, 2]]},
        {"batch_sampler": data.BatchSampler(range(420), 32, drop_last=True)},
        {"batch_size": 32, "drop_last": True},
        {"batch_size": 32, "num_workers": 2},
    ],
)
def test_a_loader_that_repeats_or_loses_rows_is_refused(rows, options):
    dataset = Stream(rows) if "num_workers" in options else data.TensorDataset(*rows)
    with pytest.raises(InputError, match="each held-out row once"):
        ermlab.certify(nn.Linear(2, 1), data.DataLoader(dataset, **options), metric="rmse")


def test_a_loader_may_give_a_subset_and_drop_nothing(rows):
    sampler = data.SubsetRandomSampler(range(100))
    loader = data.DataLoader(data.TensorDataset(*rows), 25, sampler=sampler, drop_last=True)
    assert ermlab.certify(nn.Linear(2, 1), loader, metric="rmse").n == 100


def test_the_second_output_is_not_taken_for_the_positive_class(loans, rows):
    module, y = nn.Linear(2, 2), np.where(loans.paid, "ok", "fraud")
    with pytest.raises(InputError, match="positive="):
        ermlab.certify(module, rows[0], y, metric="recall", threshold=0.5)
