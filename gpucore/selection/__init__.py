"""The steps of `CoreSelector`: the order of turns, the turns, and the test of a stand-in."""
