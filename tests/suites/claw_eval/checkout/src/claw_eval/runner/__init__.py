raise ImportError("the whole harness must not be imported")
