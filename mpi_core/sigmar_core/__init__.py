"""The science of sigmar, its stored products and the jobs that join the two."""
