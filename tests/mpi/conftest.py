"""These tests run under `mpirun`, with pytest-mpi's --with-mpi."""

import pytest


@pytest.fixture
def world():
    from mpi4py import MPI

    return MPI.COMM_WORLD


@pytest.fixture
def shared_path(world, tmp_path):
    """One empty folder for all ranks."""
    return world.bcast(tmp_path)
