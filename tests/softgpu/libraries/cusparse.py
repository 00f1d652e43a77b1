"""As much of cuSPARSE as it takes to build a `cupyx.scipy.sparse` matrix and to read it back."""


def createMatDescr():
    return 1


def destroyMatDescr(descriptor):
    pass
