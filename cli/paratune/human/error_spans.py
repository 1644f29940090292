from paratune.human.protocol import SEVERITIES

__all__ = ["SEVERITIES"]
