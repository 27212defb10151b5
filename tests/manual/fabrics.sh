# shellcheck shell=bash
session 'fabric slimfly:5'
script '--print-prices'
