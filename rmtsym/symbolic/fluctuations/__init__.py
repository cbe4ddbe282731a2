"""The second order: the bias and the covariance of traces, forms and log dets, from their pencils."""
