FROM python:3.12-slim-bookworm

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[mysql,postgres,s3,scores]" \
    && useradd --uid 1000 --create-home meeseeks \
    && install --directory --owner meeseeks --mode 700 /data

USER meeseeks
ENV MEESEEKS_HOME=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
CMD ["meeseeks", "web", "--bind", "0.0.0.0:8000"]
