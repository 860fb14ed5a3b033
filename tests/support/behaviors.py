"""Reading settings that hold one behavior."""


def only_behavior(settings):
    (behavior,) = settings.behaviors.values()
    return behavior
