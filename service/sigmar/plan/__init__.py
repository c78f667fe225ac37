"""From resolved runs to the graph of tasks that are still to do."""
