"""The data folder: models, pipelines and recordings that outlast the process."""
