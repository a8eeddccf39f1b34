"""The layers by which one robot's actions and state enter and leave the world model."""

from torch import nn

from rollyard.models.card import Card, scale_name
from rollyard.models.world.backbones.interface import Backbone
from rollyard.models.world.survey import Survey
from rollyard.platform.records.controls import INTERVAL

# Of Rollyard's own arms, for a model that has not met them yet.
_OWN_SIZES = {"velocity": (7, 15, 14), "absolute": (8, 15, 14)}


class Ports(nn.Module):
    def add_layers(self, card: Card, backbone: Backbone, body: str) -> "Ports":
        config, width = card.models.world, backbone.width
        controls, setpoint, lag = _OWN_SIZES[config.controls]
        if card.knows(body):
            names = (scale_name(body, name) for name in ("controls", "setpoint", "lag"))
            controls, setpoint, lag = (len(card.scales[name].mean) for name in names)

        self.actions = nn.Sequential(
            nn.Linear(INTERVAL * controls + setpoint + lag, width),
            nn.SiLU(),
            nn.Linear(width, width if config.actions == "tokens" else backbone.steering_width),
        )
        self.clean_state = nn.Linear(setpoint + lag, width)
        self.noisy_state = nn.Linear(INTERVAL * lag + 1, width)
        self.state_head = nn.Linear(width, INTERVAL * lag)
        self.survey = Survey(setpoint + controls) if config.channels else None

        nn.init.zeros_(self.state_head.weight)
        if config.backbone != "compact":
            for weights in self.actions[-1].parameters():
                nn.init.zeros_(weights)
        return self
