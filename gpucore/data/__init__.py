"""Tables of data: the gates that check them, measures, the model of the samples and `Dataset`."""
