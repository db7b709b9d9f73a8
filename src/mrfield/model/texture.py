class Texture:
    pass
