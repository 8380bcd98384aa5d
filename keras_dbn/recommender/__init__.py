"""Ratings and top-N lists from RBMs."""

from keras_dbn.recommender.recommender import RBMRecommender

__all__ = ["RBMRecommender"]
