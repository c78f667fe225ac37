"""One module per kind of task: read products, call the science, write a product."""
