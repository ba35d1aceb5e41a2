"""Choose where joblib runs the studies and the resampling."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from helpers.errors import InputError

PATIENCE = 10  # seconds to wait for a scheduler, and then for its first worker


@contextmanager
def workers(jobs: int = -1, scheduler: str | None = None) -> Iterator[None]:
    """Inside the block, work runs in `jobs` local processes, or on the Dask cluster at `scheduler`."""
    if jobs == 0:
        raise InputError("--jobs cannot be 0. Give 1 or more, or -1 for every core.")
    if scheduler is None:
        with parallel_config(n_jobs=jobs):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask. In the checkout, run: pip install ".[cluster]"') from None

    class ResendingClient(Client):
        async def scatter(self, data: Any, *args: Any, **options: Any) -> Any:
            """Leave arrays in their tasks. joblib would put each on one worker, and fail if it were lost."""
            return data

    try:
        client = ResendingClient(scheduler, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client, parallel_config(backend="dask", n_jobs=-1):
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {scheduler} has no workers.") from None
        yield
