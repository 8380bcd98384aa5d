"""Restricted Boltzmann machines and deep belief networks as Keras layers."""
