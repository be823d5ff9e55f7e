"""Sensors, power modes, the battery and the governor."""
