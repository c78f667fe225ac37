"""From a cleaned map to the tensor-to-scalar ratio."""
