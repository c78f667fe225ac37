"""Carrying out a plan with Ray actors and MPI jobs."""
