"""Weighted boxes as ReLU networks (Mücke and Steinwart, section 3 and appendix D)."""

from ermlab.networks.compile import to_network
from ermlab.networks.network import ReluNetwork

__all__ = ["ReluNetwork", "to_network"]
