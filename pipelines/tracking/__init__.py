"""MLflow shows the runs. The files are the record, and the store can be rebuilt from them."""
