"""Which arguments each operator takes, and the shape, type, LoD and scale of its result.

The golden models and the driver share these rules, so both refuse the same input in the same words.
"""
