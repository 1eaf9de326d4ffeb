"""Plant faults in a copy of the library, one at a time, and see which test catches each."""
