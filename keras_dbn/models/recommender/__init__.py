"""Ratings and top-N lists from RBMs."""

from keras_dbn.models.recommender.recommender import RBMRecommender

__all__ = ["RBMRecommender"]
