"""Results: their records in the store, and the index that is built from them."""
