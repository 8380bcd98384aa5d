from keras_dbn_settings import Settings

__all__ = ["Settings"]
