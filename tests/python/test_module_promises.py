"""The module's public names and arguments. Later versions may add to these lists, and never take from them."""

import inspect

import nilas

ERRORS = "Conflict Damaged Internal Invalid MemoryLimit State Storage UnknownOutcome Unsupported"

CALLS = {
    "connect": "*, threads=None, memory_limit=None, warehouse=None, catalogs=None, configured_catalogs=True, "
    "storage=None, workers=(), worker_token=None, worker_ca=None",
    "Connection.close": "self",
    "Connection.register": "self, name, source, *, storage=None",
    "Connection.sql": "self, statement, parameters=None",
    "Connection.unregister": "self, name",
    "Result.batches": "self",
    "Result.close": "self",
    "Result.columns": "a property",
    "Result.fetchall": "self",
    "Result.fetchone": "self",
    "Result.to_arrow": "self",
    "Result.to_pandas": "self",
    "Result.to_polars": "self",
}


def public(owner):
    return {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}


def arguments(member):
    if isinstance(member, property):
        return "a property"
    bare = [it.replace(annotation=it.empty) for it in inspect.signature(member).parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def test_the_public_names_are_those_promised():
    errors = {f"{kind}Error" for kind in ERRORS.split()}
    assert set(public(nilas)) == set(nilas.__all__) == {"Connection", "Error", "Notice", "Result", "connect", *errors}
    assert all(issubclass(getattr(nilas, name), nilas.Error) for name in errors)
    assert issubclass(nilas.StorageError, OSError)


def test_the_members_and_their_arguments_are_those_promised():
    members = {"connect": nilas.connect}
    for owner in (nilas.Connection, nilas.Result):
        members |= {f"{owner.__name__}.{name}": member for name, member in public(owner).items()}
    assert {name: arguments(member) for name, member in members.items()} == CALLS
