"""What people are shown for a stage of training."""

_TITLES = {
    "finetune": "Fine-tuning",
    "finetune_trial_pretrained": "Trial from pretrained weights",
    "finetune_trial_random": "Trial from random weights",
    "scratch": "No pretraining",
    "relu": "ReLU network",
    "user_ratings": "Ratings, by user",
    "item_ratings": "Ratings, by item",
}


def stage_title(stage: str) -> str:
    return _TITLES.get(stage, stage.replace("_", " ").capitalize())
