"""Each loader's set-up for the recipes other than the standard one. A module is like one in `loaders`.

A batch is the images, or a list with each view's, and then each row's scores, label, mask or boxes.
"""
