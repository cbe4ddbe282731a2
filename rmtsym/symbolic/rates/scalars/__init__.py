"""The coefficients of the graphs: polynomials in traces, bilinear forms and sizes, with their orders and limits."""
