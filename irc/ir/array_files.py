from irc.ir.files.arrays import read_arrays as read_arrays
