"""What each block of context costs a backbone, in tokens."""

from collections.abc import Callable

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.words import MAX_WORDS, split_words
from rollyard.models.sys1.request import Block, ImageBlock, TextBlock


def budget_and_cost(card: Card) -> tuple[int, Callable[[Block], int]]:
    config = card.models.sys1
    if config.is_compact:
        return min(config.budget, MAX_WORDS), _compact_cost

    from rollyard.models.sys1.backbones.vlm_format import format_of

    form = format_of(config.backbone, config.backbone_image_size)

    def cost(block: Block) -> int:
        if isinstance(block, TextBlock):
            return len(form.line(block.role, block.text))
        if isinstance(block, ImageBlock):
            return len(form.image(block.view_id if block.role == "view" else block.role))
        return 1

    return min(config.budget, form.longest), cost


def _compact_cost(block: Block) -> int:
    """Images and numbers have slots of their own."""
    return len(split_words(block.text)) if isinstance(block, TextBlock) else 0
