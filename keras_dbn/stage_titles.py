"""What people are shown for a stage of training."""

_TITLES = {
    "finetune": "Fine-tuning",
    "scratch": "No pretraining",
    "relu": "ReLU network",
    "user_ratings": "Ratings, by user",
    "item_ratings": "Ratings, by item",
}


def stage_title(stage: str) -> str:
    name = stage.removesuffix("_all_rows")
    return _TITLES.get(name, name.replace("_", " ").capitalize()) + ", all rows" * (name != stage)
