def check_reach(models, size, shared):
    pass
