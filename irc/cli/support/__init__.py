"""What the commands are made of. Every file in the folder above but `commands` is one."""
