"""How low can the mean squared error of any predictor go on these features?"""
