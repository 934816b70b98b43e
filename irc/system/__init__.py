"""What every layer needs of the operating system: files that survive faults, signals and `fork`."""
