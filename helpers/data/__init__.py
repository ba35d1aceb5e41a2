"""Readings: the validated table, the file reader, cleaning and the NASA cells."""

from helpers.data.cleaning.ages import new_level
from helpers.data.cleaning.past import clean
from helpers.data.cleaning.service import in_service
from helpers.data.files.reader import read_readings
from helpers.data.nasa import nasa_cells, nasa_table
from helpers.data.readings import Readings, Steps
from helpers.data.source import Source
