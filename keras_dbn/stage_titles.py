"""What people are shown for a stage of training."""

_TITLES = {
    "finetune": "Fine-tuning",
    "dbm": "Joint training",
    "up_down": "Up-down",
    "classification_rbm": "Classification RBM",
    "scratch": "No pretraining",
    "relu": "ReLU network",
    "user_ratings": "Ratings, by user",
    "item_ratings": "Ratings, by item",
}


def stage_title(stage: str) -> str:
    return _TITLES.get(stage, stage.replace("_", " ").capitalize())
